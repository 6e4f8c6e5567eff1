/* Which names have changed lately. One thread watches the shares, while anyone follows them. */
#ifndef FABSYNC_FILES_NEWS_H
#define FABSYNC_FILES_NEWS_H

#include "files/share.h"
#include "os/os.h"

#define NEWS_LIMIT 4096

struct news_listener {
    void *context;
    void (*look)(void *context); /* adds the news of what is not a file */
    void (*on_trouble)(void *context, const struct error *error);
};

struct news {
    struct share *_Atomic *shares;
    struct news_listener listener;

    struct mutex lock;
    struct condition changed;
    struct thread thread;
    bool has_thread;
    bool is_closing;
    bool must_rewatch;
    size_t followers;
    uint64_t number;         /* of the latest change */
    uint64_t complete_after; /* `items` has every change after this one */
    struct news_item *items;
    size_t count;
};

/* A random `first` keeps another server's numbers from passing for this one's. */
void fs_news_init(struct news *news, struct share *_Atomic *shares, struct news_listener listener,
                  uint64_t first);
void fs_news_free(struct news *news);

int fs_news_follow(struct news *news, struct error *error);
void fs_news_unfollow(struct news *news);
size_t fs_news_followers(struct news *news);
/* NULL says that anything may have changed, the list of shares too. */
void fs_news_add(struct news *news, const char *name);

/* Gives the latest number, and the names that changed after `since`. Returns false if those are
 * not known. Free the names either way. */
bool fs_news_since(struct news *news, uint64_t since, uint64_t *number, struct listing *names);

#endif
