"""A released model in use: predicting, printing and saving. All of it is post-processing, and costs nothing."""
