"""A running fleet's observed windows go in. Its cost, its headroom and its autoscaler come out."""
