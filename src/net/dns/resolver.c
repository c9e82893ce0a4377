#include "net/dns/resolver.h"

#include <search.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/heap.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/process.h"
#include "net/dns/lookup.h"

static constexpr duration AGE_IN_USE = 5 * SECOND;
static constexpr duration AGE_IN_DOUBT = 500 * MILLISECOND;
static constexpr size_t THREADS_MAX = 16;

struct dns_name {
    struct heap_node node; /* first, so that a node is its name */
    struct dns_resolver *resolver;
    struct address address;
    size_t holders; /* a thread that looks it up is one */

    /* The age of its answer at which it is looked up again. Each look-up starts by setting it to
     * NEVER, and each use lowers it. It stays 0 for a literal. Written under the lock. */
    _Atomic duration max_age;
    instant answered;
    struct socket_addresses addresses;
    bool is_queued, is_looked_up, is_settled, is_failing;
};

struct resolver_thread {
    struct dns_resolver *resolver;
    pthread_t id;
    bool is_blocked; /* in getaddrinfo */
};

struct dns_resolver {
    void (*changed)(void *owner);
    void *owner;

    pthread_mutex_t lock; /* for the rest, and for the names */
    pthread_cond_t work;
    void *names;       /* a tsearch tree */
    struct heap queue; /* of names, by when they are due */
    struct resolver_thread threads[THREADS_MAX];
    size_t thread_count, blocked_count;
    size_t holders; /* the owner, and each thread */
    bool is_stopping, lacks_thread;
};

static void *run_thread(void *argument);

static int compare_names(const void *left, const void *right)
{
    const struct address *a = &((const struct dns_name *)left)->address;
    const struct address *b = &((const struct dns_name *)right)->address;
    return a->port != b->port ? a->port - b->port : strcmp(a->host, b->host);
}

/* Sees that a thread which is not blocked watches the queue, if one can be had. */
static void summon_thread(struct dns_resolver *resolver)
{
    pthread_cond_signal(&resolver->work);
    if (resolver->blocked_count < resolver->thread_count || resolver->thread_count == THREADS_MAX)
        return;
    struct resolver_thread *thread = &resolver->threads[resolver->thread_count];
    thread->resolver = resolver;
    int error = process_start_small_thread(&thread->id, run_thread, thread);
    if (error == 0) {
        resolver->thread_count++;
        resolver->holders++;
    } else if (!resolver->lacks_thread) {
        message("cannot start a thread to resolve names: %s", strerror(error));
    }
    resolver->lacks_thread = error != 0;
}

static void dequeue(struct dns_name *name)
{
    if (name->is_queued)
        heap_remove(&name->resolver->queue, &name->node);
    name->is_queued = false;
}

static void schedule(struct dns_name *name)
{
    if (name->is_looked_up || name->max_age == NEVER)
        return;
    duration age = name->addresses.count > 0 ? name->max_age : least(name->max_age, AGE_IN_DOUBT);
    dequeue(name);
    heap_add(&name->resolver->queue,
             (struct heap_entry){.key = name->answered + age, .node = &name->node});
    name->is_queued = true;
    summon_thread(name->resolver);
    if (name->resolver->thread_count == 0) /* so that the next use tries again */
        name->max_age = NEVER;
}

static void drop_name(struct dns_name *name)
{
    if (--name->holders > 0)
        return;
    dequeue(name);
    tdelete(name, &name->resolver->names, compare_names);
    VECTOR_FREE(&name->addresses);
    free(name);
}

static void unlock_and_drop(struct dns_resolver *resolver)
{
    bool is_last = --resolver->holders == 0;
    pthread_mutex_unlock(&resolver->lock);
    if (!is_last)
        return;
    heap_free(&resolver->queue);
    pthread_cond_destroy(&resolver->work);
    pthread_mutex_destroy(&resolver->lock);
    free(resolver);
}

static bool are_same(const struct socket_addresses *a, const struct socket_addresses *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = socket_address_equals(&a->items[i], &b->items[i]);
    return same;
}

/* Returns whether that is news. A name that no longer exists loses its addresses, which may be
 * someone else's by now. */
static bool take_answer(struct dns_name *name, struct dns_answer *answer)
{
    bool differs = !answer->is_temporary && !are_same(&name->addresses, &answer->addresses);
    if (differs) {
        struct socket_addresses old = name->addresses;
        name->addresses = answer->addresses;
        answer->addresses = old;
    }
    if (answer->trouble != nullptr && (!name->is_failing || differs))
        message("cannot resolve %s: %s%s", name->address.host, answer->trouble,
                name->addresses.count > 0 ? "; keeping its last addresses" : "");
    else if (answer->trouble == nullptr && name->is_failing)
        message("%s resolves again", name->address.host);
    bool is_news = differs || !name->is_settled;
    name->is_failing = answer->trouble != nullptr;
    name->is_settled = true;
    name->answered = clock_now();
    return is_news;
}

/* Lets go of the lock meanwhile. */
static struct dns_answer block_on(struct resolver_thread *thread, const struct dns_name *name)
{
    struct dns_resolver *resolver = thread->resolver;
    int family = name->addresses.count > 0 ? name->addresses.items[0].any.sa_family : AF_UNSPEC;
    thread->is_blocked = true;
    resolver->blocked_count++;
    if (resolver->queue.count > 0)
        summon_thread(resolver);
    pthread_mutex_unlock(&resolver->lock);
    struct dns_answer answer = dns_look_up(&name->address, family);
    pthread_mutex_lock(&resolver->lock);
    resolver->blocked_count--;
    thread->is_blocked = false;
    return answer;
}

static void refresh(struct resolver_thread *thread, struct dns_name *name)
{
    struct dns_resolver *resolver = thread->resolver;
    dequeue(name);
    name->holders++;
    name->max_age = NEVER;
    name->is_looked_up = true;
    struct dns_answer answer = block_on(thread, name);
    name->is_looked_up = false;
    bool is_news = false;
    if (!resolver->is_stopping && name->holders > 1) {
        is_news = take_answer(name, &answer);
        schedule(name);
    }
    VECTOR_FREE(&answer.addresses);
    drop_name(name);
    if (is_news) {
        pthread_mutex_unlock(&resolver->lock);
        resolver->changed(resolver->owner);
        pthread_mutex_lock(&resolver->lock);
    }
}

static void *run_thread(void *argument)
{
    struct resolver_thread *thread = argument;
    struct dns_resolver *resolver = thread->resolver;
    pthread_mutex_lock(&resolver->lock);
    while (!resolver->is_stopping) {
        instant due = resolver->queue.count > 0 ? resolver->queue.items[0].key : NEVER;
        if (due == NEVER)
            pthread_cond_wait(&resolver->work, &resolver->lock);
        else if (due > clock_now())
            pthread_cond_clockwait(&resolver->work, &resolver->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){due / SECOND, due % SECOND * 1000});
        else
            refresh(thread, (struct dns_name *)resolver->queue.items[0].node);
    }
    unlock_and_drop(resolver);
    return nullptr;
}

struct dns_resolver *dns_resolver_new(void (*changed)(void *owner), void *owner)
{
    struct dns_resolver *resolver = must_zeroed(sizeof *resolver);
    resolver->changed = changed;
    resolver->owner = owner;
    resolver->holders = 1;
    pthread_mutex_init(&resolver->lock, nullptr);
    pthread_cond_init(&resolver->work, nullptr);
    return resolver;
}

/* getaddrinfo cannot be interrupted, so a blocked thread is left to end by itself. */
void dns_resolver_free(struct dns_resolver *resolver)
{
    pthread_t ending[THREADS_MAX];
    size_t count = 0;
    pthread_mutex_lock(&resolver->lock);
    resolver->is_stopping = true;
    for (size_t i = 0; i < resolver->thread_count; i++) {
        if (resolver->threads[i].is_blocked)
            pthread_detach(resolver->threads[i].id);
        else
            ending[count++] = resolver->threads[i].id;
    }
    pthread_cond_broadcast(&resolver->work);
    unlock_and_drop(resolver);
    while (count > 0)
        pthread_join(ending[--count], nullptr);
}

static struct dns_name *add_name(struct dns_resolver *resolver, const struct address *address)
{
    struct dns_name *name = must_zeroed(sizeof *name);
    name->resolver = resolver;
    name->address = *address;
    name->addresses = dns_read_literal(address);
    name->is_settled = name->addresses.count > 0;
    must(tsearch(name, &resolver->names, compare_names));
    if (!name->is_settled)
        schedule(name);
    return name;
}

struct dns_name *dns_name_hold(struct dns_resolver *resolver, const struct address *address)
{
    pthread_mutex_lock(&resolver->lock);
    void **found = tfind(&(struct dns_name){.address = *address}, &resolver->names, compare_names);
    struct dns_name *name = found != nullptr ? *found : add_name(resolver, address);
    name->holders++;
    pthread_mutex_unlock(&resolver->lock);
    return name;
}

void dns_name_release(struct dns_name *name)
{
    struct dns_resolver *resolver = name->resolver;
    pthread_mutex_lock(&resolver->lock);
    drop_name(name);
    pthread_mutex_unlock(&resolver->lock);
}

bool dns_name_is_settled(struct dns_name *name)
{
    pthread_mutex_lock(&name->resolver->lock);
    bool is_settled = name->is_settled;
    pthread_mutex_unlock(&name->resolver->lock);
    return is_settled;
}

void dns_name_addresses(struct dns_name *name, struct socket_addresses *into)
{
    into->count = 0;
    pthread_mutex_lock(&name->resolver->lock);
    VECTOR_EACH(address, &name->addresses)
        *VECTOR_ADD(into) = *address;
    pthread_mutex_unlock(&name->resolver->lock);
}

static void limit_age(struct dns_name *name, duration age)
{
    if (atomic_load_explicit(&name->max_age, memory_order_relaxed) <= age)
        return;
    pthread_mutex_lock(&name->resolver->lock);
    name->max_age = least(name->max_age, age);
    schedule(name);
    pthread_mutex_unlock(&name->resolver->lock);
}

void dns_name_use(struct dns_name *name)
{
    limit_age(name, AGE_IN_USE);
}

void dns_name_doubt(struct dns_name *name)
{
    limit_age(name, AGE_IN_DOUBT);
}
