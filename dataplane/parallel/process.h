/* A function in a child process. It shares the packets' pools and its stage's ring, and has its state to itself. */
#pragma once

#include "parallel/stage.h"

/* Forks, and from then on forwards the handlers of the function's elements to the child. */
struct process *process_start(struct branch *branch, GError **error);

/* The parent's task: marks the branch dead when the child has ended. In a drain it waits for its last packets. */
bool process_attend(struct process *process);

int process_id(const struct process *process);

/* Lets the child finish its elements, kills it if it does not, and frees the struct. */
void process_end(struct process *process);
