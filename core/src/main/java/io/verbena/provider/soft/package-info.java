/**
 * The parts of a NIC that every software provider needs: keys, work queues, completion queues, events, and a service
 * thread that stands in for an owner who is not polling. A provider adds the way that requests travel.
 */
package io.verbena.provider.soft;
