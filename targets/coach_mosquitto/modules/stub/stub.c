/* A module that does what its plugin_opt_ lines say; docs/mosquitto.md describes them.
 *
 * It is compiled once for each INTERFACE version, as one unit in which only the entry points are
 * not static: the broker loads modules globally, so any other name would be shared between them.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <mosquitto.h>
#include <mosquitto_broker.h>
#include <mqtt_protocol.h>

#if INTERFACE == 5 || INTERFACE == 4
#include <mosquitto_plugin.h>
#else
/* The header declares the entry points as version 4 has them, so its names are put aside. */
#define mosquitto_auth_acl_check declared_acl_check
#define mosquitto_auth_unpwd_check declared_unpwd_check
#define mosquitto_auth_psk_key_get declared_psk_key_get
#include <mosquitto_plugin.h>
#undef mosquitto_auth_acl_check
#undef mosquitto_auth_unpwd_check
#undef mosquitto_auth_psk_key_get
#endif

#include "script.h"

#include "sweeps.h"

#include "actions.h"

#include "hooks.h"

#if INTERFACE == 5
#include "events.h"
#else
#include "legacy.h"
#endif
