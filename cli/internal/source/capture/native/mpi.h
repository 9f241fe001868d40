/* The part of MPI that collsim records. Any other MPI_ function is refused when it is called. */
#ifndef COLLSIM_MPI_H
#define COLLSIM_MPI_H

#include <stddef.h>
#include <stdint.h>

#define MPI_VERSION 3
#define MPI_SUBVERSION 1

typedef int MPI_Comm;
typedef int MPI_Datatype;
typedef int MPI_Errhandler;
typedef int MPI_Group;
typedef int MPI_Info;
typedef int MPI_Op;
typedef int MPI_Request;
typedef int MPI_File, MPI_Fint, MPI_Message, MPI_Win; /* for other functions in the same file */
typedef ptrdiff_t MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    long bytes;
} MPI_Status;

typedef int MPI_Comm_copy_attr_function(MPI_Comm, int, void *, void *, void *, int *);
typedef int MPI_Comm_delete_attr_function(MPI_Comm, int, void *, void *);
typedef void MPI_User_function(void *, void *, int *, MPI_Datatype *);

enum {
    MPI_SUCCESS, MPI_ERR_BUFFER, MPI_ERR_COUNT, MPI_ERR_TYPE, MPI_ERR_TAG, MPI_ERR_COMM, MPI_ERR_RANK,
    MPI_ERR_REQUEST, MPI_ERR_ROOT, MPI_ERR_GROUP, MPI_ERR_OP, MPI_ERR_TOPOLOGY, MPI_ERR_DIMS, MPI_ERR_ARG,
    MPI_ERR_UNKNOWN, MPI_ERR_TRUNCATE, MPI_ERR_OTHER, MPI_ERR_INTERN, MPI_ERR_IN_STATUS, MPI_ERR_PENDING,
    MPI_ERR_KEYVAL, MPI_ERR_NO_MEM, MPI_ERR_SIZE, MPI_ERR_UNSUPPORTED_OPERATION, MPI_ERR_LASTCODE
};

/* Types and operators are numbered as in package coll, from 1. */
enum {
    MPI_DATATYPE_NULL, MPI_FLOAT, MPI_DOUBLE, MPIX_C_FLOAT16, MPIX_BFLOAT16, MPI_LONG_DOUBLE,
    MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPIX_INT128_T,
    MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T, MPIX_UINT128_T,
    MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX,
    MPI_BYTE, MPI_PACKED, MPI_C_BOOL, MPI_2INT, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_INT,
    MPI_CHAR = MPI_INT8_T, MPI_SIGNED_CHAR = MPI_INT8_T, MPI_SHORT = MPI_INT16_T, MPI_INT = MPI_INT32_T,
    MPI_LONG = MPI_INT64_T, MPI_LONG_LONG = MPI_INT64_T, MPI_LONG_LONG_INT = MPI_INT64_T,
    MPI_AINT = MPI_INT64_T, MPI_COUNT = MPI_INT64_T, MPI_OFFSET = MPI_INT64_T,
    MPI_UNSIGNED_CHAR = MPI_UINT8_T, MPI_UNSIGNED_SHORT = MPI_UINT16_T, MPI_UNSIGNED = MPI_UINT32_T,
    MPI_UNSIGNED_LONG = MPI_UINT64_T, MPI_UNSIGNED_LONG_LONG = MPI_UINT64_T, MPI_C_COMPLEX = MPI_C_FLOAT_COMPLEX
};
enum {
    MPI_OP_NULL, MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR,
    MPI_MAXLOC, MPI_MINLOC, MPI_REPLACE, MPI_NO_OP
};
enum { MPI_COMM_NULL, MPI_COMM_WORLD, MPI_COMM_SELF };
enum { MPI_IDENT, MPI_CONGRUENT, MPI_SIMILAR, MPI_UNEQUAL };
enum { MPI_COMBINER_NAMED = 1 };
enum { MPI_KEYVAL_INVALID, MPI_TAG_UB };
enum { MPI_ERRORS_ARE_FATAL = 1, MPI_ERRORS_RETURN };
enum { MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE };

#define MPI_ANY_SOURCE (-1)
#define MPI_ANY_TAG (-1)
#define MPI_PROC_NULL (-2)
#define MPI_UNDEFINED (-32766)
#define MPI_REQUEST_NULL 0
#define MPI_GROUP_NULL 0
#define MPI_INFO_NULL 0
#define MPI_COMM_TYPE_SHARED 1
#define MPI_MAX_ERROR_STRING 256
#define MPI_MAX_PROCESSOR_NAME 256
#define MPI_BOTTOM ((void *)0)
#define MPI_IN_PLACE ((void *)1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_COMM_NULL_COPY_FN ((MPI_Comm_copy_attr_function *)0)
#define MPI_COMM_NULL_DELETE_FN ((MPI_Comm_delete_attr_function *)0)

#pragma GCC visibility push(default)
#define COLLSIM_CALL(name, ...) int MPI_##name(__VA_ARGS__), PMPI_##name(__VA_ARGS__)

COLLSIM_CALL(Send, const void *, int, MPI_Datatype, int, int, MPI_Comm);
COLLSIM_CALL(Ssend, const void *, int, MPI_Datatype, int, int, MPI_Comm);
COLLSIM_CALL(Recv, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
COLLSIM_CALL(Isend, const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
COLLSIM_CALL(Issend, const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
COLLSIM_CALL(Irecv, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
COLLSIM_CALL(Sendrecv, const void *, int, MPI_Datatype, int, int, void *, int, MPI_Datatype, int, int, MPI_Comm,
             MPI_Status *);
COLLSIM_CALL(Sendrecv_replace, void *, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Status *);
COLLSIM_CALL(Probe, int, int, MPI_Comm, MPI_Status *);
COLLSIM_CALL(Iprobe, int, int, MPI_Comm, int *, MPI_Status *);
COLLSIM_CALL(Get_count, const MPI_Status *, MPI_Datatype, int *);
COLLSIM_CALL(Wait, MPI_Request *, MPI_Status *);
COLLSIM_CALL(Waitall, int, MPI_Request *, MPI_Status *);
COLLSIM_CALL(Waitany, int, MPI_Request *, int *, MPI_Status *);
COLLSIM_CALL(Waitsome, int, MPI_Request *, int *, int *, MPI_Status *);
COLLSIM_CALL(Test, MPI_Request *, int *, MPI_Status *);
COLLSIM_CALL(Testall, int, MPI_Request *, int *, MPI_Status *);
COLLSIM_CALL(Testany, int, MPI_Request *, int *, int *, MPI_Status *);
COLLSIM_CALL(Request_free, MPI_Request *);

COLLSIM_CALL(Reduce_local, const void *, void *, int, MPI_Datatype, MPI_Op);
COLLSIM_CALL(Op_commutative, MPI_Op, int *);
COLLSIM_CALL(Alloc_mem, MPI_Aint, MPI_Info, void *);
COLLSIM_CALL(Free_mem, void *);
COLLSIM_CALL(Abort, MPI_Comm, int);
double MPI_Wtime(void), PMPI_Wtime(void);

COLLSIM_CALL(Type_size, MPI_Datatype, int *);
COLLSIM_CALL(Type_size_x, MPI_Datatype, MPI_Count *);
COLLSIM_CALL(Type_get_extent, MPI_Datatype, MPI_Aint *, MPI_Aint *);
COLLSIM_CALL(Type_get_true_extent, MPI_Datatype, MPI_Aint *, MPI_Aint *);
COLLSIM_CALL(Type_get_envelope, MPI_Datatype, int *, int *, int *, int *);
COLLSIM_CALL(Type_contiguous, int, MPI_Datatype, MPI_Datatype *);
COLLSIM_CALL(Type_vector, int, int, int, MPI_Datatype, MPI_Datatype *);
COLLSIM_CALL(Type_create_hvector, int, int, MPI_Aint, MPI_Datatype, MPI_Datatype *);
COLLSIM_CALL(Type_indexed, int, const int *, const int *, MPI_Datatype, MPI_Datatype *);
COLLSIM_CALL(Type_create_indexed_block, int, int, const int *, MPI_Datatype, MPI_Datatype *);
COLLSIM_CALL(Type_create_hindexed, int, const int *, const MPI_Aint *, MPI_Datatype, MPI_Datatype *);
COLLSIM_CALL(Type_create_struct, int, const int *, const MPI_Aint *, const MPI_Datatype *, MPI_Datatype *);
COLLSIM_CALL(Type_create_resized, MPI_Datatype, MPI_Aint, MPI_Aint, MPI_Datatype *);
COLLSIM_CALL(Type_dup, MPI_Datatype, MPI_Datatype *);
COLLSIM_CALL(Type_commit, MPI_Datatype *);
COLLSIM_CALL(Type_free, MPI_Datatype *);
COLLSIM_CALL(Get_address, const void *, MPI_Aint *);

COLLSIM_CALL(Comm_rank, MPI_Comm, int *);
COLLSIM_CALL(Comm_size, MPI_Comm, int *);
COLLSIM_CALL(Comm_test_inter, MPI_Comm, int *);
COLLSIM_CALL(Comm_dup, MPI_Comm, MPI_Comm *);
COLLSIM_CALL(Comm_split, MPI_Comm, int, int, MPI_Comm *);
COLLSIM_CALL(Comm_split_type, MPI_Comm, int, int, MPI_Info, MPI_Comm *);
COLLSIM_CALL(Comm_free, MPI_Comm *);
COLLSIM_CALL(Comm_set_errhandler, MPI_Comm, MPI_Errhandler);
COLLSIM_CALL(Comm_call_errhandler, MPI_Comm, int);
COLLSIM_CALL(Comm_create_keyval, MPI_Comm_copy_attr_function *, MPI_Comm_delete_attr_function *, int *, void *);
COLLSIM_CALL(Comm_free_keyval, int *);
COLLSIM_CALL(Comm_set_attr, MPI_Comm, int, void *);
COLLSIM_CALL(Comm_get_attr, MPI_Comm, int, void *, int *);
COLLSIM_CALL(Comm_delete_attr, MPI_Comm, int);

COLLSIM_CALL(Comm_group, MPI_Comm, MPI_Group *);
COLLSIM_CALL(Comm_create, MPI_Comm, MPI_Group, MPI_Comm *);
COLLSIM_CALL(Group_incl, MPI_Group, int, const int *, MPI_Group *);
COLLSIM_CALL(Group_excl, MPI_Group, int, const int *, MPI_Group *);
COLLSIM_CALL(Group_size, MPI_Group, int *);
COLLSIM_CALL(Group_rank, MPI_Group, int *);
COLLSIM_CALL(Group_translate_ranks, MPI_Group, int, const int *, MPI_Group, int *);
COLLSIM_CALL(Group_free, MPI_Group *);

COLLSIM_CALL(Barrier, MPI_Comm);
COLLSIM_CALL(Bcast, void *, int, MPI_Datatype, int, MPI_Comm);
COLLSIM_CALL(Reduce, const void *, void *, int, MPI_Datatype, MPI_Op, int, MPI_Comm);
COLLSIM_CALL(Allreduce, const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
COLLSIM_CALL(Scan, const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
COLLSIM_CALL(Exscan, const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
COLLSIM_CALL(Reduce_scatter, const void *, void *, const int *, MPI_Datatype, MPI_Op, MPI_Comm);
COLLSIM_CALL(Reduce_scatter_block, const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
COLLSIM_CALL(Gather, const void *, int, MPI_Datatype, void *, int, MPI_Datatype, int, MPI_Comm);
COLLSIM_CALL(Scatter, const void *, int, MPI_Datatype, void *, int, MPI_Datatype, int, MPI_Comm);
COLLSIM_CALL(Allgather, const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm);
COLLSIM_CALL(Alltoall, const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm);
COLLSIM_CALL(Gatherv, const void *, int, MPI_Datatype, void *, const int *, const int *, MPI_Datatype, int, MPI_Comm);
COLLSIM_CALL(Scatterv, const void *, const int *, const int *, MPI_Datatype, void *, int, MPI_Datatype, int, MPI_Comm);
COLLSIM_CALL(Allgatherv, const void *, int, MPI_Datatype, void *, const int *, const int *, MPI_Datatype, MPI_Comm);
COLLSIM_CALL(Alltoallv, const void *, const int *, const int *, MPI_Datatype, void *, const int *, const int *,
             MPI_Datatype, MPI_Comm);

#undef COLLSIM_CALL
#pragma GCC visibility pop
#endif
