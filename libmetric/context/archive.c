/* The public calls that the archive module answers. */
#include "archive.h"

#include "source/context.h"

#include <errno.h>
#include <metric/install.h>

static const struct archive_module *_Atomic module;

static int load(struct metric_error *err)
{
    const void *found = module;

    if (!found && metric_install_load("archive", ARCHIVE_MODULE_SYMBOL, &found, err) < 0)
        return err->code;
    module = found;
    return 0;
}

static bool is_archive(const struct metric_context *context)
{
    return module && context->ops == module->context_ops;
}

const struct archive_module *archive_module_of(const struct metric_context *context, struct metric_error *err)
{
    if (is_archive(context))
        return module;
    metric_fail(err, -ENOTSUP, "%s is not an archive", context->about.origin);
    return NULL;
}

int archive_context_open(struct metric_context **out, const char *path, struct metric_error *err)
{
    return load(err) < 0 ? err->code : module->open(out, path, err);
}

const struct metric_note *metric_archive_note(struct metric_context *context)
{
    return is_archive(context) ? module->note(context) : NULL;
}

int metric_archive_blocks(struct metric_context *context, const struct metric_window *window, bool verify,
                          metric_block_fn *fn, void *argument, struct metric_error *err)
{
    return archive_module_of(context, err) ? module->blocks(context, window, verify, fn, argument, err) : err->code;
}

int metric_writer_open(struct metric_writer **out, const char *folder, const struct metric_writer_options *options,
                       struct metric_error *err)
{
    return load(err) < 0 ? err->code : module->writer_open(out, folder, options, err);
}

int metric_writer_add(struct metric_writer *writer, const struct metric_about *about,
                      const struct metric_sample *sample, struct metric_error *err)
{
    return module->writer_add(writer, about, sample, err);
}

int metric_writer_sync(struct metric_writer *writer, struct metric_error *err)
{
    return module->writer_sync(writer, err);
}

void metric_writer_rotate(struct metric_writer *writer)
{
    module->writer_rotate(writer);
}

const struct metric_writer_status *metric_writer_status(const struct metric_writer *writer)
{
    return module->writer_status(writer);
}

int metric_writer_close(struct metric_writer *writer, struct metric_error *err)
{
    return writer ? module->writer_close(writer, err) : 0;
}

int metric_writer_preview(const char *folder, const struct metric_writer_options *options, struct metric_error *err)
{
    return load(err) < 0 ? err->code : module->writer_preview(folder, options, err);
}

bool metric_archive_has_file(const char *path)
{
    struct metric_error unused;

    return load(&unused) == 0 && module->has_file(path);
}
