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

/* The headers declare these as version 4 has them, which is not how version 2 does. */
#define mosquitto_auth_acl_check declared_acl_check
#define mosquitto_auth_unpwd_check declared_unpwd_check
#define mosquitto_auth_psk_key_get declared_psk_key_get
#include <mosquitto.h>
#include <mosquitto_broker.h>
#include <mosquitto_plugin.h>
#include <mqtt_protocol.h>
#undef mosquitto_auth_acl_check
#undef mosquitto_auth_unpwd_check
#undef mosquitto_auth_psk_key_get

#include "script.h"

#include "sweeps.h"

#define NEWER (INTERFACE == 5 && LIBMOSQUITTO_VERSION_NUMBER >= 2001000)
#if NEWER
#include "newer.h"
#endif

#include "actions.h"

#include "hooks.h"

#if INTERFACE == 5
#include "events.h"
#else
#include "legacy.h"
#endif
