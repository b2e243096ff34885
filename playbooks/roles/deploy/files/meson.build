# The top of a build on a testbed host. Unlike the project's own, it suits the Meson of Debian 12.
project('weir', 'c', version: files('VERSION'), default_options: ['c_std=gnu17', 'buildtype=release', 'b_ndebug=false'])

subdir('dataplane')
