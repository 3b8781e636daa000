# "cpack" in the build folder makes a .deb of the programs.

install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}" RENAME copyright)
install(DIRECTORY docs/ DESTINATION "${CMAKE_INSTALL_DOCDIR}" FILES_MATCHING PATTERN "*.md" PATTERN "*.svg")
install(DIRECTORY config deploy DESTINATION "${CMAKE_INSTALL_DATADIR}/sharder")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The sharder authors" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
  "A daemon that spreads the objects of a Kubernetes controller over its
instances, without a webhook; sharderctl, which inspects it; and sharder-run,
which makes a shard of any controller.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For kubeconfigs that name no CA.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
include(CPack)
