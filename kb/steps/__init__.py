"""The steps of a pipeline that scikit-learn lacks.

Model files name these classes, and scripts carry copies of them.
"""

# Raise it with any change to what a step learns, so that no stored predictions pass for those of the new code.
VERSION = 4
