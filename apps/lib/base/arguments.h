/* A measured program's arguments may hold secrets, so runs hold a digest of them instead. */
#pragma once

struct concealed {
	char word[sizeof("args:0123456789abcdef")];
};

/* The same as analysis/wcrt/model/arguments.py works out. It needs -lcrypto. */
struct concealed arguments_digest(char *const *arguments);
