#include "cipher.h"

#include <endian.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "recorder.h"
#include "stop.h"

#define KEY_BYTES 16
#define NONCE_BYTES 12
#define TAG_BYTES 16

static EVP_CIPHER_CTX *context;
static unsigned char nonce[NONCE_BYTES], *sealed;

size_t record_bytes(size_t payload)
{
	return sizeof("18446744073709551615   \n") + 2 * (NONCE_BYTES + payload + TAG_BYTES);
}

static char *put_hex(char *out, const unsigned char *bytes, size_t length, char separator)
{
	for (size_t i = 0; i < length; i++) {
		*out++ = "0123456789abcdef"[bytes[i] >> 4];
		*out++ = "0123456789abcdef"[bytes[i] & 15];
	}
	*out++ = separator;
	return out;
}

static int cipher_failed(void)
{
	return stop_because(
		"OpenSSL cannot do AES-128-GCM (check its configuration and providers)");
}

int cipher_init(size_t payload)
{
	unsigned char key[KEY_BYTES];
	char hex[2 * KEY_BYTES + 1];

	sealed = allocate(payload);
	context = EVP_CIPHER_CTX_new();
	if (!sealed || !context || RAND_bytes(key, sizeof(key)) != 1 ||
	    RAND_bytes(nonce, sizeof(nonce)) != 1 ||
	    !EVP_EncryptInit_ex(context, EVP_aes_128_gcm(), NULL, key, NULL))
		return cipher_failed();
	put_hex(hex, key, sizeof(key), '\0');
	recorder_fact("cipher", "AES-128-GCM");
	recorder_fact("key", "%s", hex);
	return 0;
}

PROBE_POINT size_t encrypt_now(uint64_t cycle, const unsigned char *plain, size_t length,
			       char *record)
{
	uint64_t counter = htobe64(cycle);
	unsigned char tag[TAG_BYTES];
	char *out = record;
	int done;

	memcpy(nonce + NONCE_BYTES - sizeof(counter), &counter, sizeof(counter));
	if (!EVP_EncryptInit_ex(context, NULL, NULL, NULL, nonce) ||
	    !EVP_EncryptUpdate(context, sealed, &done, plain, length) ||
	    !EVP_EncryptFinal_ex(context, sealed + done, &done) ||
	    !EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, sizeof(tag), tag)) {
		cipher_failed();
		return 0;
	}
	out += sprintf(out, "%" PRIu64 " ", cycle);
	out = put_hex(out, nonce, sizeof(nonce), ' ');
	out = put_hex(out, sealed, length, ' ');
	return put_hex(out, tag, sizeof(tag), '\n') - record;
}
