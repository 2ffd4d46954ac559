exports_files(["count_tests"])
