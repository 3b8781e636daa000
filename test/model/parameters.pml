/* What a check can choose with -D: the faults, a rule to take out, or an event to look for. */

/* Times, in ticks. They are as small as they can be while each rule still matters. */
#ifndef L
#define L 1 /* The cache of a starting shard lags by less than this. */
#endif
#ifndef D
#define D 1 /* The duration of the shard's Lease. */
#endif
#ifndef MISSING_LEASE_TIMEOUT
#define MISSING_LEASE_TIMEOUT D
#endif
#define T 1           /* The time-out of a move, */
#define F (T + L + 1) /* and a fence that leaves it a window. */
#define SLOW_T 2      /* The same behind slow admission. */
#define SLOW_F (SLOW_T + L + 1)

#ifndef SHARDERS
#define SHARDERS 1 /* Side by side, 1 or 2. */
#endif
#ifndef LEASES
#define LEASES 1 /* The namespaces in which shard A can start, 1 or 2. */
#endif
#ifndef DELETIONS
#define DELETIONS 0 /* How often a person deletes its Lease. */
#endif

/* The rest are off unless they are defined. */
#ifndef LATE_COMMITS
#define LATE_COMMITS 0 /* A move can commit after its sender gave up. */
#endif
#ifndef LOST_REPLIES
#define LOST_REPLIES 0 /* A fence can be taken without its taker learning of it. */
#endif
#ifndef SLOW_WRITES
#define SLOW_WRITES 0 /* Long time-outs and fences, mixed with short ones. */
#endif
#ifndef BUSY_OBJECT
#define BUSY_OBJECT 0 /* Moves by mark, mixed with moves by version. */
#endif
#ifndef DRAINS
#define DRAINS 0 /* Drains of the object. */
#endif
#ifndef CARRIES
#define CARRIES 0 /* An admission policy takes an acknowledged object straight to its next shard. */
#endif
#ifndef COMES_BACK
#define COMES_BACK 0 /* The object can be given to A again. */
#endif
#ifndef SHARDER_CRASHES
#define SHARDER_CRASHES 0 /* A sharder can be replaced by one that knows nothing. */
#endif
#ifndef SUDDEN_STARTS
#define SUDDEN_STARTS 0 /* A can start with a new Lease at any time, which is assumed away otherwise. */
#endif
#ifndef ORPHANS
#define ORPHANS 0 /* The sharders delete released Leases. */
#endif
#ifndef WRAPPED
#define WRAPPED 0 /* A is sharder-run with a controller that never lets go of an object while it runs. */
#endif

/* -DWITHOUT=NAME takes out one rule or assumption. CMakeLists.txt says what each stands for. */
mtype = {
  NO_RULE,
  ACKNOWLEDGEMENT, FENCE_FIRST, SHARD_LABEL_REMOVED,   /* Rule 1 */
  CONDITION, MARK, MARK_SENT_ONCE,                     /* Rule 2 */
  FENCE_BY_SWAP, DELETE_BY_SWAP, SUCCESSFUL_LISTS,     /* Rule 3 */
  CHECK_AFTER_CONNECT, OWN_TIMEOUT,                    /* Rule 4 */
  NO_EARLY_RELEASE, NO_SHORTENING,                     /* Rule 5 */
  DOUBT, CHANGED_READ, LINGER, INHERITED_DOUBT,        /* Rule 6 */
  WAIT, WAIT_AT_START, TWINS,                          /* Rule 7 */
  OWN_CLOCK,                                           /* Rule 8 */
  EXIT_FIRST, SETTLED_ACKNOWLEDGEMENT, FRESH_START, KEEPER, /* A wrapped shard */
  RENEWAL_IN_TIME, TWIN_IS_RELEASED                    /* Assumptions */
};
#ifndef WITHOUT
#define WITHOUT NO_RULE
#endif
#define Without(rule) (WITHOUT == rule)

/* -DWITNESS=NAME makes an event fail an assertion, to show that it can happen. */
mtype = {
  NO_EVENT,
  ACKNOWLEDGED, MOVED, MOVED_BY_MARK, MOVED_LATE, MOVED_WITHOUT_LEASE, LEASE_CLEANED_UP,
  CARRIED_AWAY, CARRIED_TO_DEAD, CARRIED_TO_FENCED, CARRIED_TO_RESTARTED,
  ACKNOWLEDGED_LATE, RESTARTED_WITHOUT_IT
};
#ifndef WITNESS
#define WITNESS NO_EVENT
#endif
#define Witness(event) assert(WITNESS != event)
