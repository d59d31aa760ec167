test_engines_LIBS := -luring -laio
