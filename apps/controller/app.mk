controller_LIBS := -s
