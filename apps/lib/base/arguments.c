#include "arguments.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "stop.h"

#define SALT "wcrt arguments"
#define ROUNDS 100000 /* slow, so that guessing a password from the digest is too */

struct concealed arguments_digest(char *const *arguments)
{
	struct concealed concealed = { "args:" };
	unsigned char digest[8];
	size_t length = 0;
	char *joined, *end;

	for (char *const *word = arguments; *word; word++)
		length += strlen(*word) + 1;
	must((joined = end = allocate(length + 1)));
	for (char *const *word = arguments; *word; word++)
		end = stpcpy(end, *word) + 1;
	must(PKCS5_PBKDF2_HMAC(joined, length, (const unsigned char *)SALT, strlen(SALT), ROUNDS,
			       EVP_sha256(), sizeof(digest), digest) ||
	     !stop_because("OpenSSL cannot digest the program's arguments (pass --keep-args)"));
	free(joined);
	for (size_t i = 0; i < sizeof(digest); i++)
		sprintf(strchr(concealed.word, '\0'), "%02x", digest[i]);
	return concealed;
}
