netio-server_LIBS := -luring
