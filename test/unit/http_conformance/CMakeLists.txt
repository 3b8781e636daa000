# What any HttpClient must do. It reaches the client through Env alone, and knows no HTTP library.
sharder_test(http_conformance sharder_loopback)
