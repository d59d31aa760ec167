/*
 * A record is one line: CYCLE NONCE CIPHERTEXT TAG, the last three in hex, under AES-128-GCM.
 * Each run draws its own key, the fact "key" in run.json, and a nonce ends in the cycle's number.
 */
#pragma once

#include "base.h"

int cipher_init(size_t payload);
size_t record_bytes(size_t payload); /* at most */

/* Returns the record's length, or 0. */
size_t encrypt_now(uint64_t cycle, const unsigned char *plain, size_t length, char *record);
