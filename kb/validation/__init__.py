"""The paper's experiments, on any knowledge base. Whole families are held out of everything that is fitted."""
