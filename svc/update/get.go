package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// A bound is how large and how slow one download may be.
type bound struct {
	size int64
	time time.Duration
}

var (
	smallFile   = bound{1 << 20, 30 * time.Second}
	archiveFile = bound{128 << 20, 10 * time.Minute}
)

func get(ctx context.Context, address, accept string, limit bound) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit.time, fmt.Errorf("it took longer than %v", limit.time))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("its address is not a URL")
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("User-Agent", "steerholm")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the URL, which may hold a token
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit.size+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("it was cut short: %w", err)
	case int64(len(data)) > limit.size:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit.size>>20)
	}
	return data, nil
}

// refusal explains a status. GitHub answers 403 or 429 at either of its rate
// limits, and only the headers say which, and for how long.
func refusal(response *http.Response) error {
	status, header := response.StatusCode, response.Header
	answer := fmt.Sprintf("%s answered HTTP %d", response.Request.URL.Host, status)
	wait, noWait := strconv.ParseUint(header.Get("Retry-After"), 10, 31)
	reset, noReset := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	switch {
	case status == http.StatusNotFound:
		return fmt.Errorf("%s: there is no such release or file", answer)
	case status != http.StatusForbidden && status != http.StatusTooManyRequests:
		return errors.New(answer)
	case noWait == nil:
		return fmt.Errorf("%s: its rate limit is reached; try again in %v", answer, time.Duration(wait)*time.Second)
	case noReset == nil && header.Get("X-RateLimit-Remaining") == "0":
		return fmt.Errorf("%s: its rate limit is reached (GitHub allows 60 requests an hour from one address); try again after %s",
			answer, time.Unix(reset, 0).Format(time.DateTime+" MST"))
	}
	return fmt.Errorf("%s: access is refused, perhaps by a rate limit; wait at least a minute before trying again", answer)
}
