/*
 * Makes Soft-RoCE behave as one vendor's NIC, where that vendor's driver is stricter. It is for tests, and is never
 * shipped. Build it with -DVENDOR=CONNECTX or another of the names below, link it against libibverbs, and name the result
 * in the system property verbena.ibverbs.library. Whatever it does not define comes from the real library.
 *
 * Each behaviour names the file of rdma-core (providers/) or of Linux (drivers/infiniband/) that it follows.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <netinet/ip.h>
#include <pthread.h>
#include <sched.h>
#include <search.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <sys/mman.h>

#include <infiniband/verbs.h>

#undef ibv_query_port

enum vendor { CONNECTX, CONNECTX_VF, BROADCOM, INTEL, MANA, EFA, IWARP };

static const enum vendor vendor = VENDOR;

#define IS_CONNECTX (vendor == CONNECTX || vendor == CONNECTX_VF)
#define HAS_SRQ (IS_CONNECTX || vendor == BROADCOM)
#define HAS_WINDOWS (IS_CONNECTX || vendor == INTEL)
#define REAL(function) ((__typeof__(&function)) dlsym(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD), #function))

enum {
    MELLANOX_VENDOR_ID = 0x02C9,
    INTEL_VENDOR_ID = 0x8086,
    MICROSOFT_VENDOR_ID = 0x1414,
    KERNELS_WC_WITH_INV = 4,
    IPV4_HEADER_OFFSET = 20,
    BROADCOM_MAX_PIECES = 6,
    PIECE_BYTES = 16,
    MLX5_BLOCK_BYTES = 64,
    MLX5_REQUEST_OVERHEAD = 192,
    MLX5_MAX_REQUEST_BYTES = 512,
    MLX5_MAX_BLOCKS = 32768,
    MLX5_MAX_PIECES = 30,
    MLX5_MAX_SCATTERED_BYTES = 32,
    MLX5_MIN_TIMEOUT = 16,
    IRDMA_TIMEOUT = 24,
    RETRY_FOR_EVER = 7,
    FULL_MEMBER_PKEY_INDEX = 1,
    RXE_MAX_DEPTH = 1 << 20,
    FLUSH_SECONDS = 10,
};

/* What the vendor's driver would know of a queue pair. */
struct pair {
    struct pair *next;
    struct ibv_qp *qp;
    bool is_uc;
    bool is_ud;
    bool scatters_to_cqe;
    bool has_failed;
    bool has_left_init;
    /* Whether a request may be unacknowledged, and so be sent again. */
    bool has_sent;
    /* When a poll stops waiting for the flush of the send queue: 0 before that is asked for, and 1 once it has come. */
    _Atomic time_t flush_deadline;
};

/* A posted receive, whose buffer the poll may write to. They are kept in a search tree. */
struct receive {
    struct ibv_context *context;
    uint64_t id;
    void *buffer;
};

static const uint64_t OWN_REQUEST = UINT64_MAX;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pair *pairs;
static void *receives;
static struct ibv_context_ops real_ops;
static __typeof__(((struct verbs_context *) 0)->query_device_ex) real_query_device_ex;

static struct pair *find_pair(struct ibv_context *context, uint32_t number)
{
    pthread_mutex_lock(&lock);
    struct pair *pair = pairs;
    while (pair && (pair->qp->context != context || pair->qp->qp_num != number)) pair = pair->next;
    pthread_mutex_unlock(&lock);
    return pair;
}

static struct pair *pair_of(struct ibv_qp *qp)
{
    return find_pair(qp->context, qp->qp_num);
}

static void *fail_with(int error)
{
    errno = error;
    return NULL;
}

static size_t power_of_two_from(size_t value)
{
    size_t power = 1;
    while (power < value) power *= 2;
    return power;
}

/* Devices and ports */

static void describe(struct ibv_device_attr *device)
{
    if (!HAS_SRQ) device->max_srq = device->max_srq_wr = device->max_srq_sge = 0;
    if (IS_CONNECTX) {
        device->max_sge = device->max_sge_rd = MLX5_MAX_PIECES;
        device->max_qp_wr = MLX5_MAX_BLOCKS;
    }
    if (vendor == CONNECTX_VF) device->max_pkeys = FULL_MEMBER_PKEY_INDEX + 1;
    if (vendor == BROADCOM) device->max_sge = device->max_sge_rd = BROADCOM_MAX_PIECES;
    /* hw/irdma/i40iw_hw.h: this driver's least limit, which is that of the X722, is one piece for a READ. */
    if (vendor == INTEL) device->max_sge_rd = 1;
    if (vendor == INTEL || vendor == MANA || vendor == IWARP) device->atomic_cap = IBV_ATOMIC_NONE;
    if (IS_CONNECTX) device->vendor_id = MELLANOX_VENDOR_ID;
    if (vendor == INTEL) device->vendor_id = INTEL_VENDOR_ID;
    if (vendor == MANA) device->vendor_id = MICROSOFT_VENDOR_ID;
}

static int query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *device, size_t size)
{
    int error = real_query_device_ex(context, input, device, size);
    if (!error) describe(&device->orig_attr);
    return error;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *compatible)
{
    int error = REAL(ibv_query_port)(context, port, compatible);
    struct ibv_port_attr *attributes = (struct ibv_port_attr *) compatible;
    if (!error && vendor == CONNECTX_VF) {
        attributes->link_layer = IBV_LINK_LAYER_INFINIBAND;
        attributes->lid = 1;
        attributes->flags |= IBV_QPF_GRH_REQUIRED;
    }
    return error;
}

/* An InfiniBand port has no GID for each IP address, so the virtual function shows only that of its IPv4 address. */
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t size)
{
    int error = REAL(_ibv_query_gid_ex)(context, port, index, entry, flags, size);
    if (error || vendor != CONNECTX_VF) return error;
    entry->gid_type = IBV_GID_TYPE_IB;
    return entry->gid.global.subnet_prefix == 0 ? 0 : ENODATA;
}

/* The data path */

static int compare_receives(const void *one, const void *other)
{
    return memcmp(one, other, offsetof(struct receive, buffer));
}

static void remember(struct ibv_context *context, const struct ibv_recv_wr *request)
{
    pthread_mutex_lock(&lock);
    for (; request; request = request->next) {
        void *buffer = request->num_sge > 0 ? (void *) (uintptr_t) request->sg_list[0].addr : NULL;
        struct receive *posted = malloc(sizeof *posted);
        *posted = (struct receive) {context, request->wr_id, buffer};
        struct receive *known = *(struct receive **) tsearch(posted, &receives, compare_receives);
        known->buffer = buffer;
        if (known != posted) free(posted);
    }
    pthread_mutex_unlock(&lock);
}

static void *buffer_of(struct ibv_context *context, const struct ibv_wc *completion)
{
    struct receive wanted = {context, completion->wr_id, NULL};
    pthread_mutex_lock(&lock);
    struct receive **found = tfind(&wanted, &receives, compare_receives);
    void *buffer = found ? (*found)->buffer : NULL;
    pthread_mutex_unlock(&lock);
    return buffer;
}

/* On InfiniBand a datagram begins with a global route header, where Soft-RoCE leaves an IPv4 header. */
static void write_grh(struct ibv_grh *grh)
{
    struct iphdr ipv4;
    memcpy(&ipv4, (char *) grh + IPV4_HEADER_OFFSET, sizeof ipv4);
    memset(grh, 0, sizeof *grh);
    memset(&grh->sgid.raw[10], 0xFF, 2);
    memset(&grh->dgid.raw[10], 0xFF, 2);
    memcpy(&grh->sgid.raw[12], &ipv4.saddr, sizeof ipv4.saddr);
    memcpy(&grh->dgid.raw[12], &ipv4.daddr, sizeof ipv4.daddr);
}

/* mlx5/cq.c: the poll copies a short message out of its completion, to the posted address, without looking at the key. */
static void scatter_from_cqe(struct ibv_context *context, const struct ibv_wc *completion)
{
    if (completion->opcode != IBV_WC_RECV || completion->byte_len - 1 >= MLX5_MAX_SCATTERED_BYTES) return;
    volatile char *buffer = buffer_of(context, completion);
    if (buffer) buffer[0] = buffer[0];
}

/*
 * mana/cq.c flushes within the poll, so a poll after a refused post finds every earlier request. Soft-RoCE flushes later.
 * So a request of the shim's own goes behind the others, and polls wait for its flush.
 */
static int refuse_after_flush(struct ibv_qp *qp)
{
    struct pair *pair = pair_of(qp);
    struct ibv_send_wr last = {.wr_id = OWN_REQUEST, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr *bad;
    if (pair->flush_deadline != 0) return EINVAL;
    pair->flush_deadline = time(NULL) + FLUSH_SECONDS;
    if (real_ops.post_send(qp, &last, &bad)) pair->flush_deadline = 1;
    return EINVAL;
}

static bool awaits_flush(struct ibv_cq *cq)
{
    if (vendor != MANA) return false;
    time_t now = time(NULL);
    pthread_mutex_lock(&lock);
    struct pair *pair = pairs;
    while (pair && !(pair->flush_deadline > now && pair->qp->send_cq == cq)) pair = pair->next;
    pthread_mutex_unlock(&lock);
    return pair;
}

/* Leaves out the completions of the shim's own requests, which come only with an error. */
static int poll_users_requests(struct ibv_cq *cq, int limit, struct ibv_wc *completions)
{
    int count = 0;
    int polled;
    do {
        polled = real_ops.poll_cq(cq, limit, completions);
        for (int i = 0; i < polled; i++) {
            if (completions[i].wr_id != OWN_REQUEST) {
                completions[count++] = completions[i];
                continue;
            }
            struct pair *pair = find_pair(cq->context, completions[i].qp_num);
            if (pair) pair->flush_deadline = 1;
        }
    } while (count == 0 && (polled > 0 || (polled == 0 && awaits_flush(cq) && sched_yield() == 0)));
    return polled < 0 ? polled : count;
}

static int poll_cq(struct ibv_cq *cq, int limit, struct ibv_wc *completions)
{
    int count = poll_users_requests(cq, limit, completions);
    for (int i = 0; i < count; i++) {
        struct ibv_wc *completion = &completions[i];
        struct pair *pair = find_pair(cq->context, completion->qp_num);
        if (completion->wc_flags & KERNELS_WC_WITH_INV) completion->wc_flags ^= KERNELS_WC_WITH_INV | IBV_WC_WITH_INV;
        if (!pair) continue;
        if (completion->status != IBV_WC_SUCCESS) pair->has_failed = true;
        else if (vendor == CONNECTX_VF && pair->is_ud && completion->opcode == IBV_WC_RECV)
            write_grh(buffer_of(cq->context, completion));
        else if (pair->scatters_to_cqe) scatter_from_cqe(cq->context, completion);
    }
    return count;
}

/*
 * sw/rxe/rxe_req.c runs a bind again when it resends an earlier request, and then fails. No NIC does that.
 * So a bind is fenced behind an empty READ, which ends only once all earlier requests have been acknowledged.
 * That READ is fenced too, because sw/rxe/rxe_resp.c loses the region of an earlier READ that is resent after it.
 */
static int post_one(struct ibv_qp *qp, const struct ibv_send_wr *given)
{
    struct pair *pair = pair_of(qp);
    struct ibv_send_wr request = *given;
    struct ibv_send_wr read = {
        .wr_id = OWN_REQUEST, .next = &request, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_FENCE};
    struct ibv_send_wr *bad;
    bool must_wait = request.opcode == IBV_WR_BIND_MW && pair->has_sent;
    request.next = NULL;
    if (must_wait) request.send_flags |= IBV_SEND_FENCE;
    pair->has_sent = request.opcode != IBV_WR_BIND_MW && request.opcode != IBV_WR_LOCAL_INV;
    return real_ops.post_send(qp, must_wait ? &read : &request, &bad);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *requests, struct ibv_send_wr **bad)
{
    *bad = requests;
    /* mana/wr.c: a queue pair that is not ready takes no request, and the inline flag is never read. */
    if (vendor == MANA && pair_of(qp)->has_failed) return refuse_after_flush(qp);
    for (struct ibv_send_wr *request = requests; request; request = request->next) {
        if (vendor == MANA) request->send_flags &= ~IBV_SEND_INLINE;
        if (vendor == INTEL && request->opcode == IBV_WR_RDMA_READ && request->num_sge > 1) return EINVAL;
        /* siw/siw_verbs.c: iWARP has no immediates. */
        if (vendor == IWARP && (request->opcode == IBV_WR_SEND_WITH_IMM || request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM))
            return EINVAL;
        if (!HAS_WINDOWS && request->opcode == IBV_WR_BIND_MW) return EINVAL;
        /* efa/verbs.c */
        if (vendor == EFA && !(request->send_flags & IBV_SEND_SIGNALED)) return EINVAL;
    }
    if (!HAS_WINDOWS) return real_ops.post_send(qp, requests, bad);
    for (; *bad; *bad = (*bad)->next) {
        int error = post_one(qp, *bad);
        if (error) return error;
    }
    return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *requests, struct ibv_recv_wr **bad)
{
    *bad = requests;
    if (vendor == MANA && pair_of(qp)->has_failed) return EINVAL;
    remember(qp->context, requests);
    return real_ops.post_recv(qp, requests, bad);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *requests, struct ibv_recv_wr **bad)
{
    remember(srq->context, requests);
    return real_ops.post_srq_recv(srq, requests, bad);
}

/* hw/bnxt_re/ib_verbs.c announces memory windows, and bnxt_re/main.c has no alloc_mw among its operations. */
static struct ibv_mw *alloc_mw(struct ibv_pd *domain, enum ibv_mw_type type)
{
    return vendor == BROADCOM ? fail_with(EOPNOTSUPP) : real_ops.alloc_mw(domain, type);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct ibv_context *context = REAL(ibv_open_device)(device);
    if (!context) return NULL;
    struct verbs_context *extended = verbs_get_ctx(context);
    real_ops = context->ops;
    real_query_device_ex = extended->query_device_ex;
    extended->query_device_ex = query_device_ex;
    context->ops.alloc_mw = alloc_mw;
    context->ops.poll_cq = poll_cq;
    context->ops.post_send = post_send;
    context->ops.post_recv = post_recv;
    context->ops.post_srq_recv = post_srq_recv;
    device->transport_type = vendor == IWARP ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
    return context;
}

/* The real library keeps its devices for the life of the process, where another vendor's shim may open them next. */
int ibv_close_device(struct ibv_context *context)
{
    context->device->transport_type = IBV_TRANSPORT_IB;
    return REAL(ibv_close_device)(context);
}

/* Queues */

/* mlx5/verbs.c: a completion queue pins 64 bytes for each entry, and has a power of two of them above its capacity. */
struct ibv_cq *ibv_create_cq(struct ibv_context *context, int capacity, void *owner, struct ibv_comp_channel *channel,
                             int vector)
{
    struct ibv_mr *pinned = NULL;
    if (IS_CONNECTX) {
        size_t bytes = MLX5_BLOCK_BYTES * power_of_two_from(capacity + 1);
        void *memory = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        struct ibv_pd *domain = ibv_alloc_pd(context);
        pinned = (ibv_reg_mr)(domain, memory, bytes, 0);
        if (!pinned) {
            ibv_dealloc_pd(domain);
            munmap(memory, bytes);
            return fail_with(ENOMEM);
        }
    }
    return REAL(ibv_create_cq)(context, capacity, pinned ? pinned : owner, channel, vector);
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    struct ibv_mr *pinned = IS_CONNECTX ? cq->cq_context : NULL;
    int error = REAL(ibv_destroy_cq)(cq);
    if (error || !pinned) return error;
    struct ibv_mr copy = *pinned;
    ibv_dereg_mr(pinned);
    ibv_dealloc_pd(copy.pd);
    return munmap(copy.addr, copy.length);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *domain, struct ibv_srq_init_attr *attributes)
{
    return HAS_SRQ ? REAL(ibv_create_srq)(domain, attributes) : fail_with(EOPNOTSUPP);
}

static bool has_type(enum ibv_qp_type type)
{
    if (type == IBV_QPT_RC) return vendor != EFA;
    if (type == IBV_QPT_UD) return vendor != MANA && vendor != IWARP;
    return IS_CONNECTX;
}

/* mlx5/verbs.c: a request has room for 512 bytes, and a send queue for 32,768 blocks of 64 bytes. */
static bool fits_connectx(const struct ibv_qp_cap *sizes)
{
    size_t pieces = sizes->max_send_sge * PIECE_BYTES;
    size_t inlined = sizes->max_inline_data ? sizes->max_inline_data + 4 : 0;
    size_t bytes = MLX5_REQUEST_OVERHEAD + (pieces > inlined ? pieces : inlined);
    size_t blocks = (bytes + MLX5_BLOCK_BYTES - 1) / MLX5_BLOCK_BYTES;
    return bytes <= MLX5_MAX_REQUEST_BYTES && power_of_two_from(blocks * sizes->max_send_wr) <= MLX5_MAX_BLOCKS;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *attributes)
{
    struct ibv_qp_cap asked = attributes->cap;
    /* bnxt_re/verbs.c: these two refusals leave errno as it was. */
    if (vendor == BROADCOM && (!has_type(attributes->qp_type) || asked.max_inline_data > PIECE_BYTES * BROADCOM_MAX_PIECES))
        return fail_with(0);
    if (!has_type(attributes->qp_type)) return fail_with(EOPNOTSUPP);
    if (IS_CONNECTX && !fits_connectx(&asked)) return fail_with(EINVAL);
    /* mlx5/qp.c takes an invalidation on UC, which Soft-RoCE does not. So a UC pair is an RC pair underneath. */
    bool is_uc = attributes->qp_type == IBV_QPT_UC;
    if (is_uc) attributes->qp_type = IBV_QPT_RC;
    if ((HAS_WINDOWS || vendor == MANA) && asked.max_send_wr <= RXE_MAX_DEPTH / 2) attributes->cap.max_send_wr *= 2;
    struct ibv_qp *qp = REAL(ibv_create_qp)(domain, attributes);
    attributes->cap.max_send_wr = asked.max_send_wr;
    if (!qp) return NULL;
    attributes->cap.max_inline_data = asked.max_inline_data;

    const char *scatter = getenv("MLX5_SCATTER_TO_CQE");
    struct pair *pair = calloc(1, sizeof *pair);
    pair->qp = qp;
    pair->is_uc = is_uc;
    pair->is_ud = attributes->qp_type == IBV_QPT_UD;
    pair->scatters_to_cqe = IS_CONNECTX && !(scatter && strcmp(scatter, "0") == 0);
    pthread_mutex_lock(&lock);
    pair->next = pairs;
    pairs = pair;
    pthread_mutex_unlock(&lock);
    return qp;
}

/* The record is never freed, because a poll on another thread may just have found it. */
int ibv_destroy_qp(struct ibv_qp *qp)
{
    pthread_mutex_lock(&lock);
    struct pair **link = &pairs;
    while ((*link)->qp != qp) link = &(*link)->next;
    *link = (*link)->next;
    pthread_mutex_unlock(&lock);
    return REAL(ibv_destroy_qp)(qp);
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int mask, struct ibv_qp_init_attr *init)
{
    /* mana/mana.c has no query_qp among its operations. */
    return vendor == MANA ? EOPNOTSUPP : REAL(ibv_query_qp)(qp, attributes, mask, init);
}

/* core/verbs.c: with IBV_QPF_GRH_REQUIRED every address must be global. */
static bool lacks_grh(const struct ibv_ah_attr *route)
{
    return vendor == CONNECTX_VF && !route->is_global;
}

/* Gives a UC pair what its step needs on RC, and returns the mask of that. */
static int add_rc_attributes(struct ibv_qp_attr *attributes, enum ibv_qp_state state)
{
    attributes->max_dest_rd_atomic = attributes->max_rd_atomic = attributes->min_rnr_timer = 1;
    attributes->qp_access_flags |= IBV_ACCESS_REMOTE_READ;
    attributes->timeout = MLX5_MIN_TIMEOUT;
    attributes->retry_cnt = attributes->rnr_retry = RETRY_FOR_EVER;
    if (state == IBV_QPS_RTR) return IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    return state == IBV_QPS_RTS ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *given, int mask)
{
    struct pair *pair = pair_of(qp);
    struct ibv_qp_attr attributes = *given;
    enum ibv_qp_state state = mask & IBV_QP_STATE ? attributes.qp_state : IBV_QPS_UNKNOWN;
    if (mask & IBV_QP_AV && lacks_grh(&attributes.ah_attr)) return EINVAL;
    /* hw/mlx5/qp.c has no command for the step from RTS to SQD. */
    if (IS_CONNECTX && state == IBV_QPS_SQD) return EINVAL;
    /* hw/irdma/verbs.c: RESET puts the hardware in ERROR, from where INIT is refused. */
    if (vendor == INTEL && state == IBV_QPS_INIT && pair->has_left_init) return EINVAL;
    /* This fabric's partition is the second in the table. A pair in the first partition would reach nobody. */
    if (vendor == CONNECTX_VF && mask & IBV_QP_PKEY_INDEX) {
        if (attributes.pkey_index != FULL_MEMBER_PKEY_INDEX && qp->qp_type == IBV_QPT_RC) return EINVAL;
        attributes.pkey_index = 0;
    }
    if (pair->is_uc) mask |= add_rc_attributes(&attributes, state);
    /*
     * hw/irdma/verbs.c never reads the timeout. How long that NIC really waits is not known, so this assumes a minute.
     * That ConnectX has a floor, and doubles it, is only reported.
     */
    /* siw/siw_qp_rx.c: a message that finds no receive ends the connection. */
    if (vendor == IWARP) attributes.rnr_retry = 0;
    if (vendor == INTEL) attributes.timeout = IRDMA_TIMEOUT;
    if (IS_CONNECTX && attributes.timeout != 0)
        attributes.timeout = (attributes.timeout < MLX5_MIN_TIMEOUT ? MLX5_MIN_TIMEOUT : attributes.timeout) + 1;

    int error = REAL(ibv_modify_qp)(qp, &attributes, mask);
    if (error || state == IBV_QPS_UNKNOWN) return error;
    pair->has_failed = state == IBV_QPS_ERR;
    if (!pair->has_failed) pair->flush_deadline = 0;
    pair->has_left_init |= state != IBV_QPS_INIT;
    return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *domain, struct ibv_ah_attr *route)
{
    if (!has_type(IBV_QPT_UD)) return fail_with(EOPNOTSUPP);
    return lacks_grh(route) ? fail_with(EINVAL) : REAL(ibv_create_ah)(domain, route);
}
