# The top of a build on a testbed host. Unlike the project's own, it suits the Meson of Debian 12, which does not
# know C23 as a `c_std`.
project('weir', 'c', version: files('VERSION'), default_options: ['buildtype=release', 'b_ndebug=false'])
add_project_arguments('-std=gnu23', language: 'c')

subdir('dataplane')
