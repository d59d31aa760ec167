echobench_LIBS := -luring
