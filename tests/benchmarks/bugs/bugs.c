/* Three bugs to plant in a copy of the broker. */
#include <stdlib.h>
#include <string.h>

#include "mosquitto_broker_internal.h"

int planted_retries;
static volatile int sink;
static struct mosquitto *last_subscriber;

/* An overflow behind a magic value. It takes a payload longer than reaching the line does. */
void planted_overflow(struct mosquitto_msg_store *message)
{
	uint32_t word;
	char *copy;

	if(message->payloadlen < sizeof word) return;
	memcpy(&word, message->payload, sizeof word);
	if(word == 0x5ca1ab1e && (copy = malloc(24))){
		memcpy(copy, message->payload, message->payloadlen);
		copy[message->payloadlen] = 0;
		free(copy);
	}
}

void planted_remember(struct mosquitto *context)
{
	last_subscriber = context;
}

/* A use after free, once a subscriber has gone and another client publishes. */
void planted_use_after_free(struct mosquitto *context)
{
	if(last_subscriber && last_subscriber != context){
		sink = last_subscriber->keepalive;
	}
}

/* An endless loop behind an option. It spends nearly all of its time in calls. */
void planted_endless_loop(struct mosquitto *context)
{
	while(planted_retries > 0){
		sink = mosquitto_validate_utf8("a topic of some length", 22);
		sink += mosquitto_pub_topic_check("a/topic/of/some/length");
	}
}
