netio_LIBS := -lcrypto -luring
