iobench_LIBS := -luring -laio
