wcrt-run_LIBS := -lcrypto -ltraceevent
