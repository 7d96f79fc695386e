package io.verbena.base;

/** The protocol that a GID speaks. Later releases may add members. */
public enum Fabric {
    INFINIBAND,
    ROCE_V1,
    ROCE_V2,
    SHARED_MEMORY
}
