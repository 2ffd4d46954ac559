# Defines isotrace::isotrace and isotrace::c, relative to this file.
if(TARGET isotrace::isotrace)
  return()
endif()

get_filename_component(_isotrace_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(isotrace::isotrace SHARED IMPORTED)
set_target_properties(isotrace::isotrace PROPERTIES
  IMPORTED_LOCATION "${_isotrace_root}/lib/libisotrace.so"
  IMPORTED_SONAME "@SONAME@"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_isotrace_root}/include")
add_library(isotrace::c SHARED IMPORTED)
set_target_properties(isotrace::c PROPERTIES
  IMPORTED_LOCATION "${_isotrace_root}/lib/c/libisotrace_c.so.1"
  IMPORTED_SONAME "libisotrace_c.so.1"
  INTERFACE_INCLUDE_DIRECTORIES "${_isotrace_root}/include")
unset(_isotrace_root)
