/* Finding the rest of the installation. */

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <metric/install.h>
#include <metric/memory.h>
#include <stdlib.h>

char *metric_install_path(const char *relative)
{
    static const char anchor;
    Dl_info info;
    char *library = dladdr(&anchor, &info) ? realpath(info.dli_fname, NULL) : NULL;
    char *path = metric_format("%s/metricd/%s", library ? dirname(library) : "/usr/lib", relative);

    free(library);
    return path;
}

int metric_install_load(const char *name, const char *symbol, const void **out, struct metric_error *err)
{
    char *relative = metric_format("modules/%s.so", name), *path = metric_install_path(relative);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    free(relative);
    free(path);
    *out = module ? dlsym(module, symbol) : NULL;
    return *out ? 0 : metric_fail(err, -ELIBACC, "the %s module is missing or broken: %s", name, dlerror());
}
