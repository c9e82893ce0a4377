#include "report/record.h"

#include "http/grpc.h"

int attempt_outcome(const struct attempt_record *attempt)
{
    return attempt->fault != FAULT_NONE ? -(int)attempt->fault : attempt->status;
}

void attempt_outcome_print(int outcome, struct buffer *out)
{
    if (outcome > 0 && outcome <= GRPC_LAST_CODE)
        buffer_printf(out, "grpc_%s", grpc_code_name(outcome));
    else if (outcome > 0)
        buffer_add_number(out, (uint64_t)outcome);
    else if (outcome < 0)
        buffer_add(out, text_of(fault_facts((enum fault)(-outcome))->word));
    else
        buffer_add(out, TEXT("cancelled"));
}
