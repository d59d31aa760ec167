"""Turn run folders and other tools' files into the model."""
