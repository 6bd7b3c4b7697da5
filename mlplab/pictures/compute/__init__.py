"""Computing the pictures of `mlplab.pictures.protocol`, from a copy of a network's weights."""
