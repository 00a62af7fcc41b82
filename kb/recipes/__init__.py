"""What is trained: the algorithms, and the pipelines that they become."""
