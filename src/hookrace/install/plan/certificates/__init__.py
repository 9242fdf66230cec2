"""Works out where each server's certificate comes from, who fills the caBundles, and what is wrong with either."""
