#include "server/loader.h"

#include "base/message.h"
#include "base/process.h"

static void *load(void *owner)
{
    struct loader *loader = owner;
    message_divert(&loader->lines, true);
    loader->loaded = configuration_new(settings_load(loader->sources), loader->serial);
    if (loader->loaded != nullptr)
        settings_name_restarts(loader->running, loader->loaded->settings);
    message_divert(nullptr, true);
    inbox_post(loader->inbox, (struct message){.kind = MESSAGE_LOADED});
    return nullptr;
}

void loader_start(struct loader *loader, uint64_t serial)
{
    loader->is_busy = true;
    loader->serial = serial;
    loader->lines.length = 0;
    loader->has_thread = process_start_small_thread(&loader->thread, load, loader) == 0;
    /* A process at its limit of threads must still be able to reload. */
    if (!loader->has_thread)
        load(loader);
}

struct configuration *loader_finish(struct loader *loader)
{
    if (loader->has_thread)
        pthread_join(loader->thread, nullptr);
    loader->is_busy = false;
    return loader->loaded;
}

void loader_abandon(struct loader *loader)
{
    if (loader->has_thread)
        pthread_detach(loader->thread);
}

void loader_close(struct loader *loader)
{
    buffer_free(&loader->lines);
}
