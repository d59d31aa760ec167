wcrt-run_LIBS := -lcrypto
