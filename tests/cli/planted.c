/* Guards to plant in a copy of the broker. Each marked line needs the class that its mark names.
 * The code after `//> FILE | TEXT` goes into that file, before the last place that has the text. */

//> lib/mosquitto_internal.h | uint16_t keepalive;
int p_armed, p_stage, p_flags;
unsigned p_publishes;
bool p_vip;
time_t p_since, p_last_ping;
uint16_t p_mid;
char *p_filter;
struct { uint8_t phase; uint32_t total; } p_game;
long p_idle;
//> lib/mosquitto_internal.h | #define STREMPTY
#include <stdlib.h>
#include <string.h>
extern volatile int sink;
extern int p_level, p_maintenance;
//> src/mosquitto_broker_internal.h | bool retain_available;
bool p_audit;
int p_quota;
char *p_prefix;
enum { P_OFF, P_LOOSE, P_STRICT } p_policy;
//> src/mosquitto_broker_internal.h | time_t now_s;
int p_connects, p_online;
time_t p_started;
bool p_debug;

//> src/mosquitto.c | int main(int argc
volatile int sink;
int p_level, p_maintenance;

static int p_number_from(const char *name, int otherwise)
{
	const char *text = getenv(name);
	return text ? atoi(text) : otherwise;
}
//> src/mosquitto.c | rc = drop_privileges(
db.p_started = mosquitto_time();
db.p_debug = getenv("PLANTED_DEBUG") != NULL;
p_maintenance = p_number_from("PLANTED_MAINTENANCE", 0);

//> src/conf.c | }else if(!strcmp(token, "pid_file")){
}else if(!strcmp(token, "planted_level")){
	if(conf__parse_int(&token, "planted_level", &p_level, saveptr)) return MOSQ_ERR_INVAL;
}else if(!strcmp(token, "planted_audit")){
	if(conf__parse_bool(&token, token, &config->p_audit, saveptr)) return MOSQ_ERR_INVAL;
}else if(strcmp(token, "planted_quota") == 0){
	token = strtok_r(NULL, " ", &saveptr);
	if(token) config->p_quota = atoi(token);
}else if(!strcmp(token, "planted_policy")){
	token = strtok_r(NULL, " ", &saveptr);
	if(token && !strcmp(token, "strict")){
		config->p_policy = P_STRICT;
	}else{
		config->p_policy = P_LOOSE;
	}
}else if(!strcmp(token, "planted_prefix")){
	if(conf__parse_string(&token, "planted_prefix", &config->p_prefix, saveptr)) return MOSQ_ERR_INVAL;

//> src/context.c | void context__disconnect(struct mosquitto *context)
static void p_leave(struct mosquitto *context)
{
	if(context->p_since){
		db.p_online--;
		context->p_since = 0;
	}
}
//> src/context.c | plugin__handle_disconnect(context, -1);
p_leave(context);

//> src/handle_connect.c | return connect__on_authorised(context, NULL, 0);
if(context->keepalive == 31337){
	sink++; /* seed: magic value */
}
if(context->id && !strncmp(context->id, "probe-7f", 8)){
	sink++; /* seed: string */
}
context->p_vip = context->username && strcmp(context->username, "root-of-trust") == 0;
context->p_since = db.now_s;
if(HASH_CNT(hh_sock, db.contexts_by_sock) >= 4){
	sink++; /* harness: several clients */
}
if(++db.p_connects == 17){
	sink++; /* harness: many connections in all */
}
db.p_online++;

//> src/handle_publish.c | int handle__publish(struct mosquitto *context)
static const uint8_t p_key[] = {0xCA, 0xFE, 0x17, 0x42};

static bool p_is_command(const char *topic)
{
	return strstr(topic, "/reboot-now") != NULL;
}

static int p_sessions(void)
{
	struct mosquitto *each, *next;
	int count = 0;

	HASH_ITER(hh_id, db.contexts_by_id, each, next){
		count++;
	}
	return count;
}
//> src/handle_publish.c | /* Check for topic access */
if(msg->payloadlen >= 8){
	uint32_t word;

	memcpy(&word, (char *)msg->payload + 4, sizeof(word));
	if(word == 0x5EEDC0DE){
		sink++; /* grammar: magic value */
	}
}
if(msg->payloadlen >= 4 && !memcmp(msg->payload, p_key, sizeof(p_key))){
	sink++; /* grammar: bytes from a table */
}
if(msg->payloadlen > 2 && ((uint8_t *)msg->payload)[0] == 'Z' && ((uint8_t *)msg->payload)[1] == 0x9C){
	sink++; /* grammar: byte by byte */
}
if(msg->payloadlen == 777){
	sink++; /* grammar: length */
}
if(!strcmp(msg->topic, "vault/open-sesame")){
	sink++; /* grammar: string */
}
if(p_is_command(msg->topic)){
	sink++; /* grammar: string, in a helper */
}
if(msg->source_mid * 3 + 11 == 60011){
	sink++; /* grammar: arithmetic */
}
if(context->keepalive == 4242 && msg->qos == 1){
	sink++; /* seed: magic value, read later */
}
if(context->p_vip){
	sink++; /* seed: flag from the opening */
}
if(message_expiry_interval == 86399){
	sink++; /* seed: a property of the newer dialect */
}
if(context->p_armed && msg->retain){
	sink++; /* state: set by one packet and read by another */
}
if(context->p_filter && strlen(context->p_filter) == 23 && !strcmp(context->p_filter, msg->topic)){
	sink++; /* state: string kept from another packet */
}
if(context->p_stage == 1 && !strcmp(msg->topic, "knock/two")){
	context->p_stage = 2;
}
if(context->p_flags & 4){
	sink++; /* state: set later by the same handler */
}
if(!strcmp(msg->topic, "latch/on")){
	context->p_flags |= 4;
}
context->p_publishes++;
if(context->p_publishes > 300){
	sink++; /* state: counter in a field */
}
if(db.now_s - context->p_since >= 7200){
	sink++; /* harness: age of the connection */
}
if(p_sessions() >= 6){
	sink++; /* harness: clients counted in a loop */
}
if(p_level == 77 && msg->qos == 1){
	sink++; /* environment: option in a global */
}
if(db.config->p_quota > 0 && msg->payloadlen > (uint32_t)db.config->p_quota){
	sink++; /* environment: option parsed in place */
}
if(db.config->p_prefix && !strncmp(msg->topic, db.config->p_prefix, strlen(db.config->p_prefix))){
	sink++; /* environment: option that is a string */
}

//> src/handle_subscribe.c | allowed = true;
if(!strncmp(sub, "arm/", 4)){
	context->p_armed = 1;
}
if(!strcmp(sub, "knock/one")){
	context->p_stage = 1;
}
free(context->p_filter);
context->p_filter = strdup(sub);
context->p_mid = mid;
switch(mid){
	case 0xBEEF:
		sink++; /* grammar: case of a switch */
		break;
}
if(db.config->p_audit){
	sink++; /* environment: option that is a switch */
}
{
	unsigned sum = 0;

	for(const char *at = sub; *at; at++) sum += (unsigned char)*at;
	if(sum == 1234){
		sink++; /* grammar: checksum */
	}
}
if(db.p_debug){
	sink++; /* environment: variable read at start-up */
}
if(db.p_online > 14){
	sink++; /* harness: clients counted as they come */
}

//> src/handle_unsubscribe.c | /* ACL check */
if(context->p_stage == 2){
	sink++; /* state: three packets in order */
}
if(context->p_mid == 0x1D0C){
	sink++; /* state: magic value kept from another packet */
}
if(context->p_publishes == 41){
	sink++; /* state: counter of another packet */
}
if(p_maintenance == 3){
	sink++; /* environment: variable read by a helper */
}
if(mosquitto_time() > db.p_started + 90000){
	sink++; /* harness: uptime */
}

//> lib/handle_ping.c | int handle__pingreq(
#include <time.h>
#include "mosquitto_broker_internal.h"
//> lib/handle_ping.c | return send__pingresp(
{
	static int pings;
	static time_t first;
	const char *mode = getenv("PLANTED_MODE");

	if(++pings == 57){
		sink++; /* state: counter in a static */
	}
	if(!first) first = time(NULL);
	if(difftime(time(NULL), first) > 5000){
		sink++; /* harness: elapsed time */
	}
	if(mosq->p_last_ping && mosq->p_last_ping + 5000 < db.now_real_s){
		sink++; /* harness: time between two packets */
	}
	mosq->p_last_ping = db.now_real_s;
	if(mode && !strcmp(mode, "turbo")){
		sink++; /* environment: variable */
	}
}
mosq->p_idle = (long)(db.now_s - mosq->p_since);
if(mosq->p_game.phase == 3){
	sink++; /* state: phase in a nested struct */
}
if(mosq->sub_count >= 9){
	sink++; /* state: the broker's own counter */
}
if(HASH_CNT(hh_id, db.contexts_by_id) == 7){
	sink++; /* harness: exactly so many clients */
}
if(mosq->will && mosq->will->msg.qos == 2 && mosq->will->msg.payloadlen == 99){
	sink++; /* seed: the will, read later */
}

//> lib/handle_pubrel.c | if(mid == 0) return MOSQ_ERR_PROTOCOL;
if((mid ^ 0x5A5A) == 0x1234){
	sink++; /* grammar: masked value */
}
if(mid == 77){
	mosq->p_game.phase = 3;
}
mosq->p_game.total += 2;
if(mosq->p_game.total >= 500){
	sink++; /* state: counter in steps of two */
}
if(mosq->p_idle > 20000){
	sink++; /* harness: a duration kept in a field */
}
if(db.config->p_policy == P_STRICT){
	sink++; /* environment: option that is a word */
}

//> src/handle_disconnect.c | log__printf(NULL, MOSQ_LOG_DEBUG, "Received DISCONNECT
{
	struct mosquitto *other = NULL;
	struct timespec now;
	static time_t began;
	char *limit = getenv("PLANTED_LIMIT");

	HASH_FIND(hh_id, db.contexts_by_id, "overseer", 8, other);
	if(other && other != context){
		sink++; /* harness: another client by name */
	}
	clock_gettime(CLOCK_MONOTONIC, &now);
	if(began == 0) began = now.tv_sec;
	if(now.tv_sec - began > 30000){
		sink++; /* harness: the clock, read in place */
	}
	if(limit != NULL && strtol(limit, NULL, 10) > 100){
		sink++; /* environment: variable that is a number */
	}
	if(context->password && !strcmp(context->password, "hunter-22")){
		sink++; /* seed: string, read later */
	}
}
