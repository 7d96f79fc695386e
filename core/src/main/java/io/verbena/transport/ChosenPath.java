package io.verbena.transport;

import java.util.List;

/** The device that a connection uses, and the reason why each better device was not used. */
public final class ChosenPath {
    private final String device;
    private final List<String> passedOver;

    private ChosenPath(String device, List<String> passedOver) {
        this.device = device;
        this.passedOver = List.copyOf(passedOver);
    }

    public static ChosenPath of(String device, List<String> passedOver) {
        return new ChosenPath(device, passedOver);
    }

    /** Returns the name of this end's device. */
    public String device() {
        return device;
    }

    /** Returns why the connecting end skipped each better device, such as {@code shm: the peer is on another host}. */
    public List<String> passedOver() {
        return passedOver;
    }

    @Override
    public String toString() {
        return passedOver.isEmpty() ? device : device + " (" + String.join("; ", passedOver) + ")";
    }
}
