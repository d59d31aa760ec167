tiffgen_LIBS := -ltiff -luring
