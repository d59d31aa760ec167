wcrt-watch_LIBS := -ltraceevent -lcrypto
