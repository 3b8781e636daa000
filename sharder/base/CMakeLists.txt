sharder_library(base PUBLIC absl::status absl::statusor absl::strings absl::str_format absl::time
  PRIVATE absl::cleanup absl::cord)
target_include_directories(sharder_base SYSTEM PUBLIC ${RAPIDJSON_INCLUDE_DIRS})
