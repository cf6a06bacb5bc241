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
uint8_t p_unsubscribed;
uint32_t p_token;
char p_word[16];
time_t p_subscribed_at;
size_t p_bytes;

//> lib/mosquitto_internal.h | #define STREMPTY
#include <stdlib.h>
#include <string.h>
extern volatile int sink;
extern int p_level, p_maintenance;
#include <strings.h>
extern int p_reloads;

//> src/mosquitto_broker_internal.h | bool retain_available;
bool p_audit;
int p_quota;
char *p_prefix;
enum { P_OFF, P_LOOSE, P_STRICT } p_policy;
int p_low, p_high;
char *p_banned;
unsigned long p_window;

//> src/mosquitto_broker_internal.h | time_t now_s;
int p_connects, p_online;
time_t p_started;
bool p_debug;
char p_owner[32];

//> src/mosquitto.c | int main(int argc
volatile int sink;
int p_level, p_maintenance;

static int p_number_from(const char *name, int otherwise)
{
	const char *text = getenv(name);
	return text ? atoi(text) : otherwise;
}
int p_reloads;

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
}else if(!strcmp(token, "band_low")){
	if(conf__parse_int(&token, "band_low", &config->p_low, saveptr)) return MOSQ_ERR_INVAL;
}else if(!strcmp(token, "band_high")){
	if(conf__parse_int(&token, "band_high", &config->p_high, saveptr)) return MOSQ_ERR_INVAL;
}else if(!strcmp(token, "banned_user")){
	if(conf__parse_string(&token, "banned_user", &config->p_banned, saveptr)) return MOSQ_ERR_INVAL;
}else if(!strcasecmp(token, "quiet_window")){
	token = strtok_r(NULL, " ", &saveptr);
	if(!token) return MOSQ_ERR_INVAL;
	config->p_window = strtoul(token, NULL, 16);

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
if(context->id && strlen(context->id) == 37 && context->id[36] == '!'){
	sink++; /* seed: length and last letter */
}
if(context->keepalive > 40000 && context->keepalive % 1000 == 613){
	sink++; /* seed: remainder */
}
if(context->username && context->password && strlen(context->username) > 5 && !strcmp(context->username, context->password)){
	sink++; /* seed: two equal fields */
}
if(db.config->p_banned && context->username && !strcmp(db.config->p_banned, context->username)){
	sink++; /* environment: option equal to a field */
}
if(context->id && !strcmp(context->id, "gatekeeper")){
	strcpy(db.p_owner, "held");
}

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
static const char *const p_verbs[] = {"ctl/flush", "ctl/rotate", "ctl/halt-all", NULL};

static int p_verb(const char *topic)
{
	for(int i = 0; p_verbs[i]; i++){
		if(!strcmp(topic, p_verbs[i])) return i;
	}
	return -1;
}

static uint32_t p_be32(const uint8_t *p)
{
	return (uint32_t)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3];
}

static int p_levels(const char *topic)
{
	int n = 1;
	while((topic = strchr(topic, '/'))){ n++; topic++; }
	return n;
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
if(msg->payloadlen == 12 && p_be32((uint8_t *)msg->payload + 8) == 0xD15EA5ED){
	sink++; /* grammar: big-endian word at an exact length */
}
if(p_verb(msg->topic) == 2){
	sink++; /* grammar: word from a table */
}
if(p_levels(msg->topic) == 13){
	sink++; /* grammar: number of levels */
}
if(strlen(msg->topic) > 7 && !strcasecmp(msg->topic + strlen(msg->topic) - 7, "/Status")){
	sink++; /* grammar: suffix without case */
}
if(!strncmp(msg->topic, "set/", 4) && atoi(msg->topic + 4) == 48213){
	sink++; /* grammar: number in a text */
}
if(msg->payloadlen >= 8 && *(uint64_t *)msg->payload == 0x1122334455667788ULL && msg->qos == 2 && msg->retain){
	sink++; /* grammar: eight bytes and two flags */
}
if(msg->payloadlen == 4 && !strcmp(msg->topic, "token")){
	context->p_token = p_be32(msg->payload);
}
context->p_bytes += msg->payloadlen;
if(context->p_bytes > 100000 && msg->payloadlen < 100){
	sink++; /* state: bytes summed */
}
if(context->p_unsubscribed >= 3 && msg->qos == 1){
	sink++; /* state: after three of another packet */
}
if(context->p_word[0] && msg->payloadlen == strlen(context->p_word) && !memcmp(msg->payload, context->p_word, msg->payloadlen) && msg->payloadlen > 6){
	sink++; /* state: payload equal to an earlier filter */
}
if(context->p_subscribed_at && db.now_s - context->p_subscribed_at > 600 && db.now_s - context->p_subscribed_at < 620){
	sink++; /* harness: a window of time */
}
if(db.p_owner[0] && strcmp(context->id, "gatekeeper")){
	sink++; /* harness: after another client by name */
}
if(db.config->p_low > 10 && db.config->p_high == db.config->p_low + 5){
	sink++; /* environment: two options together */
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
strncpy(context->p_word, sub, sizeof(context->p_word) - 1);
context->p_subscribed_at = db.now_s;
if(context->p_token == 0x0BADF00D){
	sink++; /* state: magic value behind a string, kept */
}
if(p_reloads >= 3){
	sink++; /* harness: three reloads */
}
if(db.config->p_window == 0xABC){
	sink++; /* environment: option in hexadecimal */
}
{
	const char *level = getenv("BROKER_TRACE");
	struct mosquitto *each, *next;
	int same = 0;

	if(level && level[0] == 'v' && level[1] == 'v'){
		sink++; /* environment: variable, letter by letter */
	}
	HASH_ITER(hh_id, db.contexts_by_id, each, next){
		if(each->username && context->username && !strcmp(each->username, context->username)) same++;
	}
	if(same >= 3){
		sink++; /* harness: three clients of one user */
	}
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
context->p_unsubscribed++;
if(mid >= 0x7A10 && mid < 0x7A14){
	sink++; /* grammar: narrow range */
}
if(getenv("BROKER_REGION") && !strncmp(getenv("BROKER_REGION"), "eu-", 3) && strlen(sub) > 20){
	sink++; /* environment: variable and a field */
}
if(access("maintenance.flag", F_OK) == 0){
	sink++; /* environment: a file exists */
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
{
	time_t now = time(NULL);
	struct tm parts;

	gmtime_r(&now, &parts);
	if(parts.tm_hour == 3){
		sink++; /* harness: hour of the day */
	}
}
if(mosq->sub_count == 2 && mosq->p_unsubscribed == 1 && mosq->p_bytes){
	sink++; /* state: three handlers */
}
if(db.retains && db.msg_store_count > 60){
	sink++; /* state: many stored messages */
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

//> src/loop.c | config__read(db.config, true);
p_reloads++;

//> src/handle_unsubscribe.c | #include "mosquitto_broker_internal.h"
#include <unistd.h>
