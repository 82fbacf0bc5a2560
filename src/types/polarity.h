/* The side of the baseline on which spikes peak. */
#pragma once

enum polarity { POLARITY_AUTO, POLARITY_NEGATIVE, POLARITY_POSITIVE, POLARITY_BOTH };
