/* The totals against a simulated kernel, in which a parent inherits from the children that it waits for. */
#include "check.h"

#include "totals.h"

enum { PLACES = 24, STEPS = 400, SEEDS = 200 };

struct task {
    bool alive, known, unnoticed; /* the last: it has gone, and no round has seen that yet */
    size_t parent;                /* a lower place; the first is the root */
    struct process_usage usage, counted;
};

struct world {
    uint64_t seed, spent;
    struct task tasks[PLACES];
    struct usage_totals totals;
};

static bool has_children(const struct world *world, size_t place)
{
    for (size_t i = place + 1; i < PLACES; i++)
        if (world->tasks[i].alive && world->tasks[i].parent == place)
            return true;
    return false;
}

static void happen(struct world *world)
{
    size_t place = random_below(&world->seed, PLACES), parent = place ? random_below(&world->seed, place) : 0;
    struct task *task = &world->tasks[place];

    if (!task->alive) {
        if (!task->unnoticed && world->tasks[parent].alive)
            *task = (struct task){.alive = true, .parent = parent};
    } else if (place && random_below(&world->seed, 3) == 0 && !has_children(world, place)) {
        world->tasks[task->parent].usage.inherited[USER_TIME] +=
            task->usage.own[USER_TIME] + task->usage.inherited[USER_TIME];
        task->alive = false;
        task->unnoticed = task->known;
    } else {
        uint64_t work = random_below(&world->seed, 1000);

        task->usage.own[USER_TIME] += work;
        world->spent += work;
    }
}

/* While it is `busy`, things happen between one task's reading and the next. */
static void look(struct world *world, bool busy)
{
    for (struct task *task = world->tasks; task < world->tasks + PLACES; task++) {
        if (task->alive)
            totals_add(&world->totals, &task->counted, &task->usage);
        else if (task->unnoticed)
            totals_expect_back(&world->totals, &task->counted, COUNTERS);
        task->known = task->alive;
        task->unnoticed = false;
        if (busy)
            happen(world);
    }
    totals_end_round(&world->totals);
}

TEST(totals_never_fall_never_run_ahead_and_end_up_exact)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct world world = {seed, .tasks[0].alive = true};
        const uint64_t *total = &world.totals.sums[USER_TIME];

        for (int step = 0; step < STEPS; step++) {
            uint64_t before = *total;

            for (size_t left = random_below(&world.seed, 40); left > 0; left--)
                happen(&world);
            look(&world, true);
            assert_in_range(*total, before, world.spent);
        }
        look(&world, false);
        assert_true(world.spent > 0);
        assert_int_equal(*total, world.spent);
    }
}

TEST(what_never_comes_back_is_not_taken_from_later_children)
{
    struct process_usage child = {0}, parent = {0};
    struct usage_totals totals = {0};

    totals_add(&totals, &child, &(struct process_usage){.own[USER_TIME] = 500});
    totals_expect_back(&totals, &child, COUNTERS);
    totals_end_round(&totals);
    totals_end_round(&totals);
    totals_add(&totals, &parent, &(struct process_usage){.inherited[USER_TIME] = 70});
    totals_end_round(&totals);
    assert_int_equal(totals.sums[USER_TIME], 570);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_never_fall_never_run_ahead_and_end_up_exact),
        cmocka_unit_test(what_never_comes_back_is_not_taken_from_later_children),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
