# A library of its own, so that only the programs with a screen link curses.
pkg_check_modules(ncursesw IMPORTED_TARGET GLOBAL ncursesw)
if(ncursesw_FOUND)
  add_library(terminal STATIC terminal.c)
  target_include_directories(terminal PUBLIC .)
  target_link_libraries(terminal PUBLIC metric PRIVATE PkgConfig::ncursesw)
endif()
