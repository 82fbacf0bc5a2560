/* Reading a band-limited signal between its samples, by a windowed sinc. */
#pragma once

/* The taps reach this many samples to either side. */
enum { SINC_REACH = 4 };

/* The weight of a sample that lies `distance` samples from the point that is read. */
double sinc_weight(double distance);

/* to[i] = from[i - delay], with zeros beyond the ends. The two must not overlap. */
void sinc_delay(const float *from, int count, double delay, float *to);
