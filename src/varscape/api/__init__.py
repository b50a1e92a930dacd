"""The public calls. Each joins the packages below in a few lines."""
