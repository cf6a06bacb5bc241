/* Guards to plant in a copy of the broker. Each marked line needs the class that its mark names. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "mosquitto_broker_internal.h"

int planted_option;
static volatile int sink;
static int pings, armed, greeted;
static time_t first_greeting;

void planted_on_connect(struct mosquitto *context)
{
	if(context->keepalive == 31337){
		sink++; /* seed: magic value */
	}
	if(!greeted){
		first_greeting = time(NULL);
	}
	greeted++;
	if(HASH_CNT(hh_sock, db.contexts_by_sock) >= 4){
		sink++; /* harness: several clients */
	}
}

void planted_on_publish(struct mosquitto_msg_store *message)
{
	uint32_t word;

	if(message->payloadlen >= 8){
		memcpy(&word, (char *)message->payload + 4, sizeof(word));
		if(word == 0x5EEDC0DE){
			sink++; /* grammar: magic value */
		}
	}
	if(!strcmp(message->topic, "vault/open-sesame")){
		sink++; /* grammar: string */
	}
	if(message->source_mid * 3 + 11 == 60011){
		sink++; /* grammar: arithmetic */
	}
	if(armed && message->retain){
		sink++; /* state: set by one packet and read by another */
	}
	if(planted_option == 77 && message->qos == 1){
		sink++; /* environment: option */
	}
}

void planted_on_subscribe(const char *filter)
{
	if(!strncmp(filter, "arm/", 4)){
		armed = 1;
	}
}

void planted_on_ping(void)
{
	const char *mode = getenv("PLANTED_MODE");

	if(++pings == 57){
		sink++; /* state: counter */
	}
	if(time(NULL) - first_greeting > 5000){
		sink++; /* harness: elapsed time */
	}
	if(mode && !strcmp(mode, "turbo")){
		sink++; /* environment: variable */
	}
}
