"""dq-assets on local Spark, against its peers and against one query a monitor."""
