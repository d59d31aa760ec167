pi_LIBS := -luring
