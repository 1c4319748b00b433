"""Planning and running a DAG of agents."""
