wcrt-attach_LIBS := -ldw -lelf -ldl -lcrypto
