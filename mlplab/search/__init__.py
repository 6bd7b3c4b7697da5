"""Many runs to answer one question: planning them, training them, and ranking them."""
