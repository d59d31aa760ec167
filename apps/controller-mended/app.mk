controller-mended_LIBS := -s
